domain: "{ S_0[ax0] : 0 <= ax0 <= 16383 }"
child:
  schedule: "[{ S_0[ax0] -> [(ax0)] }]"
