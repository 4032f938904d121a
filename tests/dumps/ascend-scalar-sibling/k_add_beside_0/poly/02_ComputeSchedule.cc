domain: "{ S_0[ax0] : 0 <= ax0 <= 1048575;"
          "S_1[] }"
child:
  set:
  - filter: "{ S_0[ax0] }"
    child:
      schedule: "[{ S_0[ax0] -> [(ax0)] }]"
      permutable: 1
      coincident: [ 1 ]
  - filter: "{ S_1[] }"
