domain: "{ S_0[ax0] : 0 <= ax0 <= 16383 }"
child:
  context: "[t2,"
            "t1,"
            "t0,"
            "b2,"
            "b1,"
            "b0] -> { [] : t2 = 0 and t1 = 0 and b2 = 0 and b1 = 0 and 0 <= t0 <= 255 and 0 <= b0 <= 15 }"
  child:
    mark: "block_marker"
    child:
      filter: "[b0,"
               "b1,"
               "b2] -> { S_0[ax0] : b1 = 0 and b2 = 0 and -1023 - 1024b0 + ax0 <= 16384*floor((ax0)/16384) <= -1024b0 + ax0 }"
      child:
        schedule: "[{ S_0[ax0] -> [(floor((ax0)/1024))] }]"
        permutable: 1
        coincident: [ 1 ]
        options: "{ isolate[[] -> [i0]] : 0 <= i0 <= 15 }"
        child:
          mark: "promote_global_to_shared"
          child:
            mark: "thread_marker"
            child:
              filter: "[t0,"
                       "t1,"
                       "t2] -> { S_0[ax0] : t1 = 0 and t2 = 0 and -3 - 4t0 + ax0 <= 1024*floor((ax0)/1024) <= -4t0 + ax0 }"
              child:
                schedule: "[{ S_0[ax0] -> [(floor((ax0)/4) - 256*floor((ax0)/1024))] }]"
                permutable: 1
                coincident: [ 1 ]
                options: "{ isolate[[i0] -> [i1]] : 0 <= i0 <= 15 and 0 <= i1 <= 255 }"
                child:
                  mark: "promote_global_to_register_vectorized"
                  child:
                    schedule: "[{ S_0[ax0] -> [((ax0) mod 4)] }]"
                    permutable: 1
                    coincident: [ 1 ]
