domain: "{ S_0[i0] : 0 <= i0 <= 511 }"
child:
  schedule: "[{ S_0[i0] -> [(i0)] }]"
