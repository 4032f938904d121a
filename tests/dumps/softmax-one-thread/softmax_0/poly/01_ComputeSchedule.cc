domain: "{ S_3[ax0, k1] : 0 <= ax0 <= 255 and 0 <= k1 <= 1023;"
          "S_2[ax0] : 0 <= ax0 <= 255;"
          "S_4[ax0, ax1] : 0 <= ax0 <= 255 and 0 <= ax1 <= 1023;"
          "S_0[ax0] : 0 <= ax0 <= 255;"
          "S_1[ax0, k1] : 0 <= ax0 <= 255 and 0 <= k1 <= 1023 }"
child:
  schedule: "[{ S_3[ax0, k1] -> [(ax0)];"
               "S_2[ax0] -> [(ax0)];"
               "S_4[ax0, ax1] -> [(ax0)];"
               "S_0[ax0] -> [(ax0)];"
               "S_1[ax0, k1] -> [(ax0)] },"
             "{ S_3[ax0, k1] -> [(1023 + k1)];"
               "S_2[ax0] -> [(1023)];"
               "S_4[ax0, ax1] -> [(2046 + ax1)];"
               "S_0[ax0] -> [(0)];"
               "S_1[ax0, k1] -> [(k1)] }]"
  permutable: 1
  coincident: [ 1, 0 ]
  child:
    sequence:
    - filter: "{ S_0[ax0] }"
    - filter: "{ S_1[ax0, k1] }"
    - filter: "{ S_2[ax0] }"
    - filter: "{ S_3[ax0, k1] }"
    - filter: "{ S_4[ax0, ax1] }"
