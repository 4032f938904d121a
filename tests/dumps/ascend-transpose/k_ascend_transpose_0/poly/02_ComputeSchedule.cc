domain: "{ S_0[ax0, ax1] : 0 <= ax0 <= 699 and 0 <= ax1 <= 299 }"
child:
  schedule: "[{ S_0[ax0, ax1] -> [(ax0)] },"
             "{ S_0[ax0, ax1] -> [(ax1)] }]"
  permutable: 1
  coincident: [ 1, 1 ]
