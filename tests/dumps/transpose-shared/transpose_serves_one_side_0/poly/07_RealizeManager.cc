domain: "{ S_0[ax0, ax1] : 0 <= ax0 <= 127 and 0 <= ax1 <= 63 }"
child:
  context: "[replace_promote_x_t1,"
            "replace_promote_x_t0,"
            "replace_compute_t2,"
            "replace_compute_t1,"
            "replace_compute_t0,"
            "b2,"
            "b1,"
            "b0] -> { [] : replace_compute_t2 = 0 and b2 = 0 and 0 <= replace_promote_x_t1 <= 31 and 0 <= replace_promote_x_t0 <= 31 and 0 <= replace_compute_t1 <= 31 and 0 <= replace_compute_t0 <= 31 and 0 <= b1 <= 3 and 0 <= b0 <= 1 }"
  child:
    mark: "block_marker"
    child:
      filter: "[b1,"
               "b0,"
               "b2] -> { S_0[ax0, ax1] : b2 = 0 and -31 - 32b0 + ax1 <= 64*floor((ax1)/64) <= -32b0 + ax1 and -31 - 32b1 + ax0 <= 128*floor((ax0)/128) <= -32b1 + ax0 }"
      child:
        schedule: "[{ S_0[ax0, ax1] -> [(floor((ax0)/32))] },"
                   "{ S_0[ax0, ax1] -> [(floor((ax1)/32))] }]"
        permutable: 1
        coincident: [ 1, 1 ]
        child:
          extension: "[b1,"
                      "b0,"
                      "b2] -> { [i0, i1] -> GMread[[[i0, i1] -> x[arg0, arg1]] -> x_shared[arg0' = -32b0 + arg0, arg1' = -32b1 + arg1]] : b2 = 0 and arg0 >= 32b0 and arg0 >= 32i1 and 0 <= arg0 <= 63 and arg0 <= 31 + 32i1 and arg0 <= 31 + 32b0 and arg1 >= 32b1 and arg1 >= 32i0 and 0 <= arg1 <= 127 and arg1 <= 31 + 32i0 and arg1 <= 31 + 32b1 and -31 - 32b1 + arg1 <= 128*floor((arg1)/128) <= -32b1 + arg1 and -31 - 32b0 + arg0 <= 64*floor((arg0)/64) <= -32b0 + arg0;"
                               "[i0, i1] -> _sync_1[];"
                               "[i0, i1] -> _sync_0[];"
                               "[i0, i1] -> REALIZE_x_shared[] }"
          child:
            sequence:
            - filter: "{ REALIZE_x_shared[] }"
            - filter: "[b1,"
                       "b0,"
                       "b2] -> { GMread[[[i0, i1] -> x[arg0, arg1]] -> x_shared[arg0', arg1']] }"
              child:
                mark: "thread_marker_shared"
                child:
                  filter: "[b1,"
                           "b0,"
                           "b2,"
                           "replace_promote_x_t1,"
                           "replace_promote_x_t0] -> { GMread[[[b1, b0] -> x[arg0 = 32b0 + replace_promote_x_t1, arg1 = 32b1 + replace_promote_x_t0]] -> x_shared[arg0' = replace_promote_x_t1, arg1' = replace_promote_x_t0]] : b2 = 0 and replace_promote_x_t1 >= 0 and -32b0 <= replace_promote_x_t1 <= 63 - 32b0 and replace_promote_x_t1 <= 31 and replace_promote_x_t0 >= 0 and -32b1 <= replace_promote_x_t0 <= 127 - 32b1 and replace_promote_x_t0 <= 31 }"
                  child:
                    schedule: "[b1,"
                               "b0,"
                               "b2] -> [{ GMread[[[i0, i1] -> x[arg0, arg1]] -> x_shared[arg0', arg1']] -> [(arg0')] },"
                                       "{ GMread[[[i0, i1] -> x[arg0, arg1]] -> x_shared[arg0', arg1']] -> [(arg1')] }]"
            - filter: "{ _sync_1[] }"
            - filter: "[b1,"
                       "b0,"
                       "b2] -> { S_0[ax0, ax1] }"
              child:
                sequence:
                - filter: "[b1,"
                           "b0,"
                           "b2] -> { S_0[ax0, ax1] }"
                  child:
                    mark: "thread_marker"
                    child:
                      filter: "[replace_compute_t1,"
                               "replace_compute_t0,"
                               "replace_compute_t2] -> { S_0[ax0, ax1] : replace_compute_t2 = 0 and (-replace_compute_t1 + ax0) mod 32 = 0 and (-replace_compute_t0 + ax1) mod 32 = 0 and 0 <= replace_compute_t1 <= 31 and 0 <= replace_compute_t0 <= 31 }"
                      child:
                        schedule: "[{ S_0[ax0, ax1] -> [((ax0) mod 32)] },"
                                   "{ S_0[ax0, ax1] -> [((ax1) mod 32)] }]"
                        permutable: 1
                        coincident: [ 1, 1 ]
            - filter: "{ _sync_0[] }"
