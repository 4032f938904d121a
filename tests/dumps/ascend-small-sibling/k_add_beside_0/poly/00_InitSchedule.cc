domain: "{ S_0[ax0] : 0 <= ax0 <= 1048575;"
          "S_1[ax0] : 0 <= ax0 <= 63 }"
child:
  sequence:
  - filter: "{ S_0[ax0] }"
    child:
      schedule: "[{ S_0[ax0] -> [(ax0)] }]"
  - filter: "{ S_1[ax0] }"
    child:
      schedule: "[{ S_1[ax0] -> [(ax0)] }]"
