domain: "{ S_0[ax0] : 0 <= ax0 <= 1048575;"
          "S_1[ax0] : 0 <= ax0 <= 63 }"
child:
  context: "[t2,"
            "t1,"
            "t0,"
            "b2,"
            "b1,"
            "b0] -> { [] : t2 = 0 and t1 = 0 and b2 = 0 and b1 = 0 and 0 <= t0 <= 31 and 0 <= b0 <= 1 }"
  child:
    set:
    - filter: "{ S_1[ax0] }"
      child:
        mark: "block_marker"
        child:
          filter: "[b0,"
                   "b1,"
                   "b2] -> { S_1[ax0] : b1 = 0 and b2 = 0 and -31 - 32b0 + ax0 <= 64*floor((ax0)/64) <= -32b0 + ax0 }"
          child:
            schedule: "[{ S_1[ax0] -> [(floor((ax0)/32))] }]"
            permutable: 1
            coincident: [ 1 ]
            child:
              mark: "thread_marker"
              child:
                filter: "[t0,"
                         "t1,"
                         "t2] -> { S_1[ax0] : t1 = 0 and t2 = 0 and (-t0 + ax0) mod 32 = 0 and 0 <= t0 <= 31 }"
                child:
                  schedule: "[{ S_1[ax0] -> [((ax0) mod 32)] }]"
                  permutable: 1
                  coincident: [ 1 ]
    - filter: "{ S_0[ax0] }"
      child:
        mark: "block_marker"
        child:
          filter: "[b0,"
                   "b1,"
                   "b2] -> { S_0[ax0] : b1 = 0 and b2 = 0 and -524287 - 524288b0 + ax0 <= 1048576*floor((ax0)/1048576) <= -524288b0 + ax0 }"
          child:
            schedule: "[{ S_0[ax0] -> [(floor((ax0)/524288))] }]"
            permutable: 1
            coincident: [ 1 ]
            child:
              schedule: "[{ S_0[ax0] -> [(floor((ax0)/32) - 16384*floor((ax0)/524288))] }]"
              permutable: 1
              coincident: [ 1 ]
              child:
                mark: "thread_marker"
                child:
                  filter: "[t0,"
                           "t1,"
                           "t2] -> { S_0[ax0] : t1 = 0 and t2 = 0 and (-t0 + ax0) mod 32 = 0 and 0 <= t0 <= 31 }"
                  child:
                    schedule: "[{ S_0[ax0] -> [((ax0) mod 32)] }]"
                    permutable: 1
                    coincident: [ 1 ]
