domain: "{ S_0[ax0] : 0 <= ax0 <= 63;"
          "S_1[ax0, k1] : 0 <= ax0 <= 63 and 0 <= k1 <= 127 }"
child:
  context: "[t0,"
            "b1,"
            "b0] -> { [] : 0 <= t0 <= 31 and 0 <= b1 <= 63 and 0 <= b0 <= 3 }"
  child:
    mark: "block_marker"
    child:
      filter: "[b1,"
               "b0] -> { S_1[ax0, k1] : (-b1 + ax0) mod 64 = 0 and 0 <= b1 <= 63 and -31 - 32b0 + k1 <= 128*floor((k1)/128) <= -32b0 + k1;"
                        "S_0[ax0] : b0 = 0 and (-b1 + ax0) mod 64 = 0 and 0 <= b1 <= 63 }"
      child:
        schedule: "[{ S_0[ax0] -> [(ax0)];"
                     "S_1[ax0, k1] -> [(ax0)] },"
                   "{ S_0[ax0] -> [(0)];"
                     "S_1[ax0, k1] -> [(floor((k1)/32))] }]"
        permutable: 1
        coincident: [ 1, 0 ]
        child:
          mark: "promote_global_to_shared"
          child:
            sequence:
            - filter: "{ S_0[ax0] : 0 <= ax0 <= 63 }"
              child:
                extension: "{ [i0, i1] -> _sync_1[] }"
                child:
                  sequence:
                  - filter: "{ S_0[ax0] }"
                    child:
                      mark: "thread_marker"
                      child:
                        filter: "[t0] -> { S_0[ax0] : t0 = 0 }"
                        child:
                          schedule: "[{ S_0[ax0] -> [(0)] },"
                                     "{ S_0[ax0] -> [(0)] }]"
                          permutable: 1
                          coincident: [ 1, 1 ]
                  - filter: "{ _sync_1[] }"
            - filter: "{ S_1[ax0, k1] : 0 <= ax0 <= 63 and 0 <= k1 <= 127 }"
              child:
                extension: "{ [i0, i1] -> _sync_0[] }"
                child:
                  sequence:
                  - filter: "{ S_1[ax0, k1] }"
                    child:
                      mark: "thread_marker"
                      child:
                        extension: "{ [i0, i1] -> red_update_SumOp_S_1_0[];"
                                     "[i0, i1] -> red_init_SumOp_S_1_0[] }"
                        child:
                          mark: "reduce_area"
                          child:
                            sequence:
                            - filter: "{ red_init_SumOp_S_1_0[] }"
                            - filter: "{ S_1[ax0, k1] }"
                              child:
                                schedule: "[{ S_1[ax0, k1] -> [(0)] }]"
                                permutable: 1
                                coincident: [ 1 ]
                                child:
                                  filter: "[t0] -> { S_1[ax0, k1] : (-t0 + k1) mod 32 = 0 and 0 <= t0 <= 31 }"
                                  child:
                                    schedule: "[{ S_1[ax0, k1] -> [((k1) mod 32)] }]"
                                    permutable: 1
                            - filter: "{ red_update_SumOp_S_1_0[] }"
                  - filter: "{ _sync_0[] }"
