domain: "{ S_0[];"
          "S_2[ax0] : 0 <= ax0 <= 24575;"
          "S_1[ax0] : 0 <= ax0 <= 131071 }"
child:
  sequence:
  - filter: "{ S_0[] }"
  - filter: "{ S_1[ax0] }"
    child:
      schedule: "[{ S_1[ax0] -> [(ax0)] }]"
  - filter: "{ S_2[ax0] }"
    child:
      schedule: "[{ S_2[ax0] -> [(ax0)] }]"
