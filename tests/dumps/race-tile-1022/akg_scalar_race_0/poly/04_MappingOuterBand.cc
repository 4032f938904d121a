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
              mark: "promote_global_to_shared"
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
                      mark: "promote_global_to_register_vectorized"
                      child:
                        schedule: "[{ S_0[ax0] -> [((ax0 + 2*floor((ax0)/1022)) mod 4)] }]"
                        permutable: 1
                        coincident: [ 1 ]
