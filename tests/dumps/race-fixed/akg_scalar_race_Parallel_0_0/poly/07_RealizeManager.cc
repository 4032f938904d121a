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
                extension: "[t0,"
                            "t1,"
                            "t2,"
                            "b0,"
                            "b1,"
                            "b2] -> { [i0, i1] -> REALIZE_T_multiply_a_a_local[];"
                                     "[i0, i1] -> GMLread[[[i0, i1] -> a[arg0]] -> a_local[arg0' = -4t0 - 1024b0 + arg0]] : t1 = 0 and t2 = 0 and b1 = 0 and b2 = 0 and arg0 >= 4t0 + 1024b0 and arg0 >= 1024i0 and 0 <= arg0 <= 16383 and arg0 <= 1023 + 1024i0 and arg0 <= 3 + 4t0 + 1024b0 and 1024*floor((arg0)/1024) >= -3 - 4i1 + arg0 and -3 - 4t0 + arg0 <= 1024*floor((arg0)/1024) <= -4t0 + arg0 and 1024*floor((arg0)/1024) <= -4i1 + arg0 and -1023 - 1024b0 + arg0 <= 16384*floor((arg0)/16384) <= -1024b0 + arg0;"
                                     "[i0, i1] -> GMLwrite[[[i0, i1] -> T_multiply_a_a[arg0]] -> T_multiply_a_a_local[arg0' = -4t0 - 1024b0 + arg0]] : t1 = 0 and t2 = 0 and b1 = 0 and b2 = 0 and arg0 >= 4t0 + 1024b0 and arg0 >= 1024i0 and 0 <= arg0 <= 16383 and arg0 <= 1023 + 1024i0 and arg0 <= 3 + 4t0 + 1024b0 and 1024*floor((arg0)/1024) >= -3 - 4i1 + arg0 and -3 - 4t0 + arg0 <= 1024*floor((arg0)/1024) <= -4t0 + arg0 and 1024*floor((arg0)/1024) <= -4i1 + arg0 and -1023 - 1024b0 + arg0 <= 16384*floor((arg0)/16384) <= -1024b0 + arg0;"
                                     "[i0, i1] -> REALIZE_a_local[] }"
                child:
                  sequence:
                  - filter: "{ REALIZE_T_multiply_a_a_local[] }"
                  - filter: "{ REALIZE_a_local[] }"
                  - filter: "[t0,"
                             "t1,"
                             "t2,"
                             "b0,"
                             "b1,"
                             "b2] -> { GMLread[[[i0, i1] -> a[arg0]] -> a_local[arg0']] }"
                    child:
                      mark: "for_vectorized"
                      child:
                        schedule: "[t0,"
                                   "t1,"
                                   "t2,"
                                   "b0,"
                                   "b1,"
                                   "b2] -> [{ GMLread[[[i0, i1] -> a[arg0]] -> a_local[arg0']] -> [(arg0')] }]"
                  - filter: "[b0,"
                             "b1,"
                             "b2,"
                             "t0,"
                             "t1,"
                             "t2] -> { S_0[ax0] }"
                    child:
                      sequence:
                      - filter: "[b0,"
                                 "b1,"
                                 "b2,"
                                 "t0,"
                                 "t1,"
                                 "t2] -> { S_0[ax0] }"
                        child:
                          schedule: "[b0,"
                                     "b1,"
                                     "b2,"
                                     "t0,"
                                     "t1,"
                                     "t2] -> [{ S_0[ax0] -> [((ax0) mod 4)] }]"
                          permutable: 1
                          coincident: [ 1 ]
                  - filter: "[t0,"
                             "t1,"
                             "t2,"
                             "b0,"
                             "b1,"
                             "b2] -> { GMLwrite[[[i0, i1] -> T_multiply_a_a[arg0]] -> T_multiply_a_a_local[arg0']] }"
                    child:
                      mark: "for_vectorized"
                      child:
                        schedule: "[t0,"
                                   "t1,"
                                   "t2,"
                                   "b0,"
                                   "b1,"
                                   "b2] -> [{ GMLwrite[[[i0, i1] -> T_multiply_a_a[arg0]] -> T_multiply_a_a_local[arg0']] -> [(arg0')] }]"
