domain: "{ S_3[ax0, ax1] : 0 <= ax0 <= 12287 and 0 <= ax1 <= 6287;"
          "S_2[ax0] : 0 <= ax0 <= 12287;"
          "S_0[ax0] : 0 <= ax0 <= 12287;"
          "S_1[] }"
child:
  set:
  - filter: "{ S_2[ax0];"
              "S_1[] }"
    child:
      schedule: "[{ S_2[ax0] -> [(ax0)];"
                   "S_1[] -> [(0)] }]"
      permutable: 1
      child:
        sequence:
        - filter: "{ S_1[] }"
        - filter: "{ S_2[ax0] }"
  - filter: "{ S_0[ax0] }"
    child:
      schedule: "[{ S_0[ax0] -> [(ax0)] }]"
      permutable: 1
      coincident: [ 1 ]
  - filter: "{ S_3[ax0, ax1] }"
    child:
      schedule: "[{ S_3[ax0, ax1] -> [(ax0)] },"
                 "{ S_3[ax0, ax1] -> [(ax1)] }]"
      permutable: 1
      coincident: [ 1, 1 ]
