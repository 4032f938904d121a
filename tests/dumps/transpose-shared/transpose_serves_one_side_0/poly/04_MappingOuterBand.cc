domain: "{ S_0[ax0, ax1] : 0 <= ax0 <= 127 and 0 <= ax1 <= 63 }"
child:
  context: "[replace_compute_t2,"
            "replace_compute_t1,"
            "replace_compute_t0,"
            "b2,"
            "b1,"
            "b0] -> { [] : replace_compute_t2 = 0 and b2 = 0 and 0 <= replace_compute_t1 <= 31 and 0 <= replace_compute_t0 <= 31 and 0 <= b1 <= 3 and 0 <= b0 <= 1 }"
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
          mark: "promote_global_to_shared"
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
