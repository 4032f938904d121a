domain: "{ S_0[i0] : 0 <= i0 <= 511 }"
child:
  context: "[t2,"
            "t1,"
            "t0,"
            "b2,"
            "b1,"
            "b0] -> { [] : t2 = 0 and t1 = 0 and b2 = 0 and b1 = 0 and 0 <= t0 <= 31 and 0 <= b0 <= 15 }"
  child:
    mark: "block_marker"
    child:
      filter: "[b0,"
               "b1,"
               "b2] -> { S_0[i0] : b1 = 0 and b2 = 0 and -31 - 32b0 + i0 <= 512*floor((i0)/512) <= -32b0 + i0 }"
      child:
        schedule: "[{ S_0[i0] -> [(floor((i0)/32))] }]"
        permutable: 1
        coincident: [ 1 ]
        child:
          mark: "promote_global_to_shared"
          child:
            mark: "thread_marker"
            child:
              filter: "[t0,"
                       "t1,"
                       "t2] -> { S_0[i0] : t1 = 0 and t2 = 0 and (-t0 + i0) mod 32 = 0 and 0 <= t0 <= 31 }"
              child:
                schedule: "[{ S_0[i0] -> [((i0) mod 32)] }]"
                permutable: 1
                coincident: [ 1 ]
