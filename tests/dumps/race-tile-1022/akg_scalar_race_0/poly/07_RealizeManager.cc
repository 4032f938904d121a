domain: "{ S_0[ax0] : 0 <= ax0 <= 16383;"
          "S_1[] }"
child:
  context: "[t0,"
            "b0] -> { [] : 0 <= t0 <= 255 and 0 <= b0 <= 16 }"
  child:
    set:
    - filter: "{ S_1[] }"
    - filter: "{ S_0[ax0] }"
      child:
        mark: "block_marker"
        child:
          filter: "[b0] -> { S_0[ax0] : -1021 - 1022b0 + ax0 <= 17374*floor((ax0)/17374) <= -1022b0 + ax0 }"
          child:
            schedule: "[{ S_0[ax0] -> [(floor((ax0)/1022))] }]"
            permutable: 1
            coincident: [ 1 ]
            options: "{ isolate[[] -> [i0]] : 0 <= i0 <= 15 }"
            child:
              mark: "thread_marker"
              child:
                filter: "[t0] -> { S_0[ax0] : -3 - 4t0 + ax0 <= 1022*floor((ax0)/1022) <= -4t0 + ax0 }"
                child:
                  schedule: "[{ S_0[ax0] -> [(-256*floor((ax0)/1022) + floor((ax0 + 2*floor((ax0)/1022))/4))] }]"
                  permutable: 1
                  coincident: [ 1 ]
                  options: "{ isolate[[i0] -> [i1]] : i0 >= 0 and 0 <= i1 <= 254 and 2i1 <= 8191 - 511i0 }"
                  child:
                    extension: "[t0,"
                                "b0] -> { [i0, i1] -> REALIZE_a_local[];"
                                         "[i0, i1] -> REALIZE_T_multiply_a_a_local[];"
                                         "[i0, i1] -> GMLread[[[i0, i1] -> a[arg0]] -> a_local[arg0' = -4t0 - 1022b0 + arg0]] : arg0 >= 4t0 + 1022b0 and arg0 >= 1022i0 and 0 <= arg0 <= 16383 and arg0 <= 1021 + 1022i0 and arg0 <= 3 + 4t0 + 1022b0 and 1022*floor((arg0)/1022) >= -3 - 4i1 + arg0 and -3 - 4t0 + arg0 <= 1022*floor((arg0)/1022) <= -4t0 + arg0 and 1022*floor((arg0)/1022) <= -4i1 + arg0 and -1021 - 1022b0 + arg0 <= 17374*floor((arg0)/17374) <= -1022b0 + arg0;"
                                         "[i0, i1] -> GMLwrite[[[i0, i1] -> T_multiply_a_a[arg0]] -> T_multiply_a_a_local[arg0' = -4t0 - 1022b0 + arg0]] : arg0 >= 4t0 + 1022b0 and arg0 >= 1022i0 and 0 <= arg0 <= 16383 and arg0 <= 1021 + 1022i0 and arg0 <= 3 + 4t0 + 1022b0 and 1022*floor((arg0)/1022) >= -3 - 4i1 + arg0 and -3 - 4t0 + arg0 <= 1022*floor((arg0)/1022) <= -4t0 + arg0 and 1022*floor((arg0)/1022) <= -4i1 + arg0 and -1021 - 1022b0 + arg0 <= 17374*floor((arg0)/17374) <= -1022b0 + arg0 }"
                    child:
                      sequence:
                      - filter: "{ REALIZE_T_multiply_a_a_local[] }"
                      - filter: "{ REALIZE_a_local[] }"
                      - filter: "[t0,"
                                 "b0] -> { GMLread[[[i0, i1] -> a[arg0]] -> a_local[arg0']] }"
                        child:
                          mark: "for_vectorized"
                          child:
                            schedule: "[t0,"
                                       "b0] -> [{ GMLread[[[i0, i1] -> a[arg0]] -> a_local[arg0']] -> [(arg0')] }]"
                      - filter: "[b0,"
                                 "t0] -> { S_0[ax0] }"
                        child:
                          sequence:
                          - filter: "[b0,"
                                     "t0] -> { S_0[ax0] }"
                            child:
                              schedule: "[b0,"
                                         "t0] -> [{ S_0[ax0] -> [((ax0 + 2*floor((ax0)/1022)) mod 4)] }]"
                              permutable: 1
                              coincident: [ 1 ]
                      - filter: "[t0,"
                                 "b0] -> { GMLwrite[[[i0, i1] -> T_multiply_a_a[arg0]] -> T_multiply_a_a_local[arg0']] }"
                        child:
                          mark: "for_vectorized"
                          child:
                            schedule: "[t0,"
                                       "b0] -> [{ GMLwrite[[[i0, i1] -> T_multiply_a_a[arg0]] -> T_multiply_a_a_local[arg0']] -> [(arg0')] }]"
