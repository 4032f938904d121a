domain: "{ S_3[ax0, ax1] : 0 <= ax0 <= 12287 and 0 <= ax1 <= 6287;"
          "S_2[ax0] : 0 <= ax0 <= 12287;"
          "S_0[ax0] : 0 <= ax0 <= 12287;"
          "S_1[] }"
child:
  context: "[replace_compute_t2,"
            "replace_compute_t1,"
            "replace_compute_t0,"
            "b2,"
            "b1,"
            "b0] -> { [] : replace_compute_t2 = 0 and replace_compute_t1 = 0 and b2 = 0 and b1 = 0 and b0 = 0 and 0 <= replace_compute_t0 <= 1023 }"
  child:
    set:
    - filter: "{ S_2[ax0];"
                "S_1[] }"
      child:
        mark: "block_marker"
        child:
          schedule: "[{ S_1[] -> [(0)];"
                       "S_2[ax0] -> [(floor((ax0)/12288))] }]"
          permutable: 1
          child:
            mark: "promote_global_to_shared"
            child:
              mark: "thread_marker"
              child:
                schedule: "[{ S_1[] -> [(0)];"
                             "S_2[ax0] -> [((ax0) mod 12288)] }]"
                permutable: 1
                child:
                  sequence:
                  - filter: "{ S_1[] }"
                  - filter: "{ S_2[ax0] }"
    - filter: "{ S_0[ax0] }"
      child:
        mark: "block_marker"
        child:
          filter: "[b0,"
                   "b1,"
                   "b2] -> { S_0[ax0] : b0 = 0 and b1 = 0 and b2 = 0 }"
          child:
            schedule: "[{ S_0[ax0] -> [(floor((ax0)/12288))] }]"
            permutable: 1
            coincident: [ 1 ]
            child:
              mark: "promote_global_to_shared"
              child:
                schedule: "[{ S_0[ax0] -> [(floor((ax0)/1024) - 12*floor((ax0)/12288))] }]"
                permutable: 1
                coincident: [ 1 ]
                child:
                  mark: "thread_marker"
                  child:
                    filter: "[replace_compute_t0,"
                             "replace_compute_t1,"
                             "replace_compute_t2] -> { S_0[ax0] : replace_compute_t1 = 0 and replace_compute_t2 = 0 and (-replace_compute_t0 + ax0) mod 1024 = 0 and 0 <= replace_compute_t0 <= 1023 }"
                    child:
                      schedule: "[{ S_0[ax0] -> [((ax0) mod 1024)] }]"
                      permutable: 1
                      coincident: [ 1 ]
    - filter: "{ S_3[ax0, ax1] }"
      child:
        mark: "block_marker"
        child:
          filter: "[b1,"
                   "b0,"
                   "b2] -> { S_3[ax0, ax1] : b1 = 0 and b0 = 0 and b2 = 0 }"
          child:
            schedule: "[{ S_3[ax0, ax1] -> [(floor((ax0)/12288))] },"
                       "{ S_3[ax0, ax1] -> [(floor((ax1)/6288))] }]"
            permutable: 1
            coincident: [ 1, 1 ]
            child:
              mark: "promote_global_to_shared"
              child:
                schedule: "[{ S_3[ax0, ax1] -> [((ax0) mod 12288)] },"
                           "{ S_3[ax0, ax1] -> [(-6*floor((ax1)/6288) + floor((ax1 - 144*floor((ax1)/6288))/1024))] }]"
                permutable: 1
                coincident: [ 1, 1 ]
                child:
                  mark: "thread_marker"
                  child:
                    filter: "[replace_compute_t0,"
                             "replace_compute_t1,"
                             "replace_compute_t2] -> { S_3[ax0, ax1] : replace_compute_t1 = 0 and replace_compute_t2 = 0 and (ax1 - 144*floor((ax1)/6288)) mod 1024 = replace_compute_t0 and 0 <= replace_compute_t0 <= 1023 }"
                    child:
                      schedule: "[{ S_3[ax0, ax1] -> [(0)] },"
                                 "{ S_3[ax0, ax1] -> [((ax1 - 144*floor((ax1)/6288)) mod 1024)] }]"
                      permutable: 1
                      coincident: [ 1, 1 ]
