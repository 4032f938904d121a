domain: "{ S_0[ax0] : 0 <= ax0 <= 63;"
          "S_1[ax0, k1] : 0 <= ax0 <= 63 and 0 <= k1 <= 127 }"
child:
  schedule: "[{ S_0[ax0] -> [(ax0)];"
               "S_1[ax0, k1] -> [(ax0)] }]"
  child:
    sequence:
    - filter: "{ S_0[ax0] }"
    - filter: "{ S_1[ax0, k1] }"
      child:
        schedule: "[{ S_1[ax0, k1] -> [(k1)] }]"
