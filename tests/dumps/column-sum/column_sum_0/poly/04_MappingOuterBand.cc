domain: "{ S_0[ax1] : 0 <= ax1 <= 127;"
          "S_1[ax1, k0] : 0 <= ax1 <= 127 and 0 <= k0 <= 63 }"
child:
  context: "[t2,"
            "t1,"
            "t0,"
            "b2,"
            "b1,"
            "b0] -> { [] : t2 = 0 and b2 = 0 and b1 = 0 and b0 = 0 and 0 <= t1 <= 7 and 0 <= t0 <= 127 }"
  child:
    mark: "block_marker"
    child:
      filter: "[b1,"
               "b0,"
               "b2] -> { S_0[ax1] : b1 = 0 and b0 = 0 and b2 = 0;"
                        "S_1[ax1, k0] : b1 = 0 and b0 = 0 and b2 = 0 }"
      child:
        schedule: "[{ S_0[ax1] -> [(floor((ax1)/128))];"
                     "S_1[ax1, k0] -> [(floor((ax1)/128))] },"
                   "{ S_0[ax1] -> [(0)];"
                     "S_1[ax1, k0] -> [(floor((k0)/64))] }]"
        permutable: 1
        coincident: [ 1, 0 ]
        child:
          mark: "promote_global_to_shared"
          child:
            sequence:
            - filter: "{ S_0[ax1] : 0 <= ax1 <= 127 }"
              child:
                extension: "{ [i0, i1] -> _sync_1[] }"
                child:
                  sequence:
                  - filter: "{ S_0[ax1] }"
                    child:
                      schedule: "[{ S_0[ax1] -> [(0)] },"
                                 "{ S_0[ax1] -> [(0)] }]"
                      permutable: 1
                      coincident: [ 1, 1 ]
                      child:
                        mark: "thread_marker"
                        child:
                          filter: "[t0,"
                                   "t1,"
                                   "t2] -> { S_0[ax1] : t1 = 0 and t2 = 0 and (-t0 + ax1) mod 128 = 0 and 0 <= t0 <= 127 }"
                          child:
                            schedule: "[{ S_0[ax1] -> [(ax1)] },"
                                       "{ S_0[ax1] -> [(0)] }]"
                            permutable: 1
                            coincident: [ 1, 1 ]
                  - filter: "{ _sync_1[] }"
            - filter: "{ S_1[ax1, k0] : 0 <= ax1 <= 127 and 0 <= k0 <= 63 }"
              child:
                extension: "{ [i0, i1] -> _sync_0[] }"
                child:
                  sequence:
                  - filter: "{ S_1[ax1, k0] }"
                    child:
                      schedule: "[{ S_1[ax1, k0] -> [(0)] }]"
                      permutable: 1
                      coincident: [ 1 ]
                      child:
                        extension: "{ [i0, i1, i2] -> red_update_SumOp_S_1_0[];"
                                     "[i0, i1, i2] -> red_init_SumOp_S_1_0[] }"
                        child:
                          mark: "reduce_area"
                          child:
                            sequence:
                            - filter: "{ red_init_SumOp_S_1_0[] }"
                            - filter: "{ S_1[ax1, k0] }"
                              child:
                                schedule: "[{ S_1[ax1, k0] -> [(floor((k0)/8))] }]"
                                permutable: 1
                                child:
                                  mark: "thread_marker"
                                  child:
                                    filter: "[t0,"
                                             "t1,"
                                             "t2] -> { S_1[ax1, k0] : t2 = 0 and (-t0 + ax1) mod 128 = 0 and (-t1 + k0) mod 8 = 0 and 0 <= t0 <= 127 and 0 <= t1 <= 7 }"
                                    child:
                                      schedule: "[{ S_1[ax1, k0] -> [(ax1)] },"
                                                 "{ S_1[ax1, k0] -> [((k0) mod 8)] }]"
                                      permutable: 1
                                      coincident: [ 1, 0 ]
                            - filter: "{ red_update_SumOp_S_1_0[] }"
                  - filter: "{ _sync_0[] }"
