domain: "{ S_3[ax0, k1] : 0 <= ax0 <= 255 and 0 <= k1 <= 1023;"
          "S_2[ax0] : 0 <= ax0 <= 255;"
          "S_4[ax0, ax1] : 0 <= ax0 <= 255 and 0 <= ax1 <= 1023;"
          "S_0[ax0] : 0 <= ax0 <= 255;"
          "S_1[ax0, k1] : 0 <= ax0 <= 255 and 0 <= k1 <= 1023 }"
child:
  context: "[t2,"
            "t1,"
            "t0,"
            "b2,"
            "b1,"
            "b0] -> { [] : t2 = 0 and t1 = 0 and t0 = 0 and b2 = 0 and b0 = 0 and 0 <= b1 <= 255 }"
  child:
    mark: "block_marker"
    child:
      filter: "[b1,"
               "b0,"
               "b2] -> { S_2[ax0] : b0 = 0 and b2 = 0 and (-b1 + ax0) mod 256 = 0 and 0 <= b1 <= 255;"
                        "S_0[ax0] : b0 = 0 and b2 = 0 and (-b1 + ax0) mod 256 = 0 and 0 <= b1 <= 255;"
                        "S_1[ax0, k1] : b0 = 0 and b2 = 0 and (-b1 + ax0) mod 256 = 0 and 0 <= b1 <= 255;"
                        "S_3[ax0, k1] : b0 = 0 and b2 = 0 and (-b1 + ax0) mod 256 = 0 and 0 <= b1 <= 255;"
                        "S_4[ax0, ax1] : b0 = 0 and b2 = 0 and (-b1 + ax0) mod 256 = 0 and 0 <= b1 <= 255 }"
      child:
        schedule: "[{ S_1[ax0, k1] -> [(ax0)];"
                     "S_3[ax0, k1] -> [(ax0)];"
                     "S_2[ax0] -> [(ax0)];"
                     "S_4[ax0, ax1] -> [(ax0)];"
                     "S_0[ax0] -> [(ax0)] },"
                   "{ S_1[ax0, k1] -> [(floor((k1)/3070))];"
                     "S_3[ax0, k1] -> [(floor((1023 + k1)/3070))];"
                     "S_2[ax0] -> [(0)];"
                     "S_4[ax0, ax1] -> [(1 + floor((-1024 + ax1)/3070))];"
                     "S_0[ax0] -> [(0)] }]"
        permutable: 1
        coincident: [ 1, 0 ]
        child:
          mark: "promote_global_to_shared"
          child:
            sequence:
            - filter: "{ S_2[ax0] : 0 <= ax0 <= 255;"
                        "S_0[ax0] : 0 <= ax0 <= 255 }"
              child:
                schedule: "[{ S_2[ax0] -> [(0)];"
                             "S_0[ax0] -> [(0)] },"
                           "{ S_2[ax0] -> [(1023)];"
                             "S_0[ax0] -> [(0)] }]"
                permutable: 1
                coincident: [ 1, 1 ]
                child:
                  mark: "thread_marker"
                  child:
                    filter: "[t1,"
                             "t0,"
                             "t2] -> { S_0[ax0] : t1 = 0 and t0 = 0 and t2 = 0;"
                                      "S_2[ax0] : t1 = 0 and t0 = 0 and t2 = 0 }"
                    child:
                      schedule: "[{ S_2[ax0] -> [(0)];"
                                   "S_0[ax0] -> [(0)] },"
                                 "{ S_2[ax0] -> [(0)];"
                                   "S_0[ax0] -> [(0)] }]"
                      permutable: 1
                      coincident: [ 1, 1 ]
                      child:
                        sequence:
                        - filter: "{ S_0[ax0] }"
                        - filter: "{ S_2[ax0] }"
            - filter: "{ S_1[ax0, k1] : 0 <= ax0 <= 255 and 0 <= k1 <= 1023 }"
              child:
                schedule: "[{ S_1[ax0, k1] -> [(0)] }]"
                permutable: 1
                coincident: [ 1 ]
                child:
                  extension: "{ [i0, i1, i2] -> red_update_MaxOp_S_1_0[];"
                               "[i0, i1, i2] -> red_init_MaxOp_S_1_0[] }"
                  child:
                    mark: "reduce_area"
                    child:
                      sequence:
                      - filter: "{ red_init_MaxOp_S_1_0[] }"
                      - filter: "{ S_1[ax0, k1] }"
                        child:
                          schedule: "[{ S_1[ax0, k1] -> [(k1)] }]"
                          permutable: 1
                          child:
                            mark: "thread_marker"
                            child:
                              filter: "[t1,"
                                       "t0,"
                                       "t2] -> { S_1[ax0, k1] : t1 = 0 and t0 = 0 and t2 = 0 }"
                              child:
                                schedule: "[{ S_1[ax0, k1] -> [(0)] },"
                                           "{ S_1[ax0, k1] -> [(0)] }]"
                                permutable: 1
                                coincident: [ 1, 0 ]
                      - filter: "{ red_update_MaxOp_S_1_0[] }"
            - filter: "{ S_3[ax0, k1] : 0 <= ax0 <= 255 and 0 <= k1 <= 1023 }"
              child:
                schedule: "[{ S_3[ax0, k1] -> [(0)] }]"
                permutable: 1
                coincident: [ 1 ]
                child:
                  extension: "{ [i0, i1, i2] -> red_init_SumOp_S_3_1[];"
                               "[i0, i1, i2] -> red_update_SumOp_S_3_1[] }"
                  child:
                    mark: "reduce_area"
                    child:
                      sequence:
                      - filter: "{ red_init_SumOp_S_3_1[] }"
                      - filter: "{ S_3[ax0, k1] }"
                        child:
                          schedule: "[{ S_3[ax0, k1] -> [(1023 + k1)] }]"
                          permutable: 1
                          child:
                            mark: "thread_marker"
                            child:
                              filter: "[t1,"
                                       "t0,"
                                       "t2] -> { S_3[ax0, k1] : t1 = 0 and t0 = 0 and t2 = 0 }"
                              child:
                                schedule: "[{ S_3[ax0, k1] -> [(0)] },"
                                           "{ S_3[ax0, k1] -> [(0)] }]"
                                permutable: 1
                                coincident: [ 1, 0 ]
                      - filter: "{ red_update_SumOp_S_3_1[] }"
            - filter: "{ S_4[ax0, ax1] : 0 <= ax0 <= 255 and 0 <= ax1 <= 1023 }"
              child:
                schedule: "[{ S_4[ax0, ax1] -> [(0)] },"
                           "{ S_4[ax0, ax1] -> [(2046 + ax1)] }]"
                permutable: 1
                coincident: [ 1, 1 ]
                child:
                  mark: "thread_marker"
                  child:
                    filter: "[t1,"
                             "t0,"
                             "t2] -> { S_4[ax0, ax1] : t1 = 0 and t0 = 0 and t2 = 0 }"
                    child:
                      schedule: "[{ S_4[ax0, ax1] -> [(0)] },"
                                 "{ S_4[ax0, ax1] -> [(0)] }]"
                      permutable: 1
                      coincident: [ 1, 1 ]
