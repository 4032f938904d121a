domain: "{ S_0[ax1] : 0 <= ax1 <= 127;"
          "S_1[ax1, k0] : 0 <= ax1 <= 127 and 0 <= k0 <= 63 }"
child:
  schedule: "[{ S_0[ax1] -> [(ax1)];"
               "S_1[ax1, k0] -> [(ax1)] },"
             "{ S_0[ax1] -> [(0)];"
               "S_1[ax1, k0] -> [(k0)] }]"
  permutable: 1
  coincident: [ 1, 0 ]
  child:
    sequence:
    - filter: "{ S_0[ax1] }"
    - filter: "{ S_1[ax1, k0] }"
