domain: "{ S_3[];"
          "S_5[ax0] : 0 <= ax0 <= 12287;"
          "S_6[ax0, ax1] : 0 <= ax0 <= 12287 and 0 <= ax1 <= 6287;"
          "S_0[ax0] : 0 <= ax0 <= 12287;"
          "S_2[];"
          "S_1[];"
          "S_4[] }"
child:
  sequence:
  - filter: "{ S_0[ax0] }"
    child:
      schedule: "[{ S_0[ax0] -> [(ax0)] }]"
  - filter: "{ S_1[] }"
  - filter: "{ S_2[] }"
  - filter: "{ S_3[] }"
  - filter: "{ S_4[] }"
  - filter: "{ S_5[ax0] }"
    child:
      schedule: "[{ S_5[ax0] -> [(ax0)] }]"
  - filter: "{ S_6[ax0, ax1] }"
    child:
      schedule: "[{ S_6[ax0, ax1] -> [(ax0)] }]"
      child:
        schedule: "[{ S_6[ax0, ax1] -> [(ax1)] }]"
