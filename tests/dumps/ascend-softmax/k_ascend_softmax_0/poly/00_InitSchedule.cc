domain: "{ S_6[ax0] : 0 <= ax0 <= 2047;"
          "S_10[ax0, ax1] : 0 <= ax0 <= 2047 and 0 <= ax1 <= 95;"
          "S_8[ax0] : 0 <= ax0 <= 2047;"
          "S_3[ax0, ax1] : 0 <= ax0 <= 2047 and 0 <= ax1 <= 95;"
          "S_9[ax0, ax1] : 0 <= ax0 <= 2047 and 0 <= ax1 <= 95;"
          "S_2[ax0, ax1] : 0 <= ax0 <= 2047 and 0 <= ax1 <= 95;"
          "S_7[ax0, k1] : 0 <= ax0 <= 2047 and 0 <= k1 <= 95;"
          "S_4[ax0, ax1] : 0 <= ax0 <= 2047 and 0 <= ax1 <= 95;"
          "S_0[ax0] : 0 <= ax0 <= 2047;"
          "S_5[ax0, k1] : 0 <= ax0 <= 2047 and 0 <= k1 <= 95;"
          "S_1[ax0, k1] : 0 <= ax0 <= 2047 and 0 <= k1 <= 95 }"
child:
  sequence:
  - filter: "{ S_0[ax0];"
              "S_1[ax0, k1] }"
    child:
      schedule: "[{ S_0[ax0] -> [(ax0)];"
                   "S_1[ax0, k1] -> [(ax0)] }]"
      child:
        sequence:
        - filter: "{ S_0[ax0] }"
        - filter: "{ S_1[ax0, k1] }"
          child:
            schedule: "[{ S_1[ax0, k1] -> [(k1)] }]"
  - filter: "{ S_3[ax0, ax1];"
              "S_2[ax0, ax1] }"
    child:
      schedule: "[{ S_3[ax0, ax1] -> [(ax0)];"
                   "S_2[ax0, ax1] -> [(ax0)] }]"
      child:
        schedule: "[{ S_3[ax0, ax1] -> [(ax1)];"
                     "S_2[ax0, ax1] -> [(ax1)] }]"
        child:
          sequence:
          - filter: "{ S_2[ax0, ax1] }"
          - filter: "{ S_3[ax0, ax1] }"
  - filter: "{ S_4[ax0, ax1] }"
    child:
      schedule: "[{ S_4[ax0, ax1] -> [(ax0)] }]"
      child:
        schedule: "[{ S_4[ax0, ax1] -> [(ax1)] }]"
  - filter: "{ S_5[ax0, k1] }"
    child:
      schedule: "[{ S_5[ax0, k1] -> [(ax0)] }]"
      child:
        schedule: "[{ S_5[ax0, k1] -> [(k1)] }]"
  - filter: "{ S_7[ax0, k1];"
              "S_6[ax0] }"
    child:
      schedule: "[{ S_7[ax0, k1] -> [(ax0)];"
                   "S_6[ax0] -> [(ax0)] }]"
      child:
        sequence:
        - filter: "{ S_6[ax0] }"
        - filter: "{ S_7[ax0, k1] }"
          child:
            schedule: "[{ S_7[ax0, k1] -> [(k1)] }]"
  - filter: "{ S_8[ax0] }"
    child:
      schedule: "[{ S_8[ax0] -> [(ax0)] }]"
  - filter: "{ S_10[ax0, ax1];"
              "S_9[ax0, ax1] }"
    child:
      schedule: "[{ S_10[ax0, ax1] -> [(ax0)];"
                   "S_9[ax0, ax1] -> [(ax0)] }]"
      child:
        schedule: "[{ S_10[ax0, ax1] -> [(ax1)];"
                     "S_9[ax0, ax1] -> [(ax1)] }]"
        child:
          sequence:
          - filter: "{ S_9[ax0, ax1] }"
          - filter: "{ S_10[ax0, ax1] }"
