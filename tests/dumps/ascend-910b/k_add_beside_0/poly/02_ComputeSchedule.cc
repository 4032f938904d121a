domain: "{ S_0[cc0] : 0 <= cc0 <= 1048575 }"
child:
  schedule: "[{ S_0[cc0] -> [(cc0)] }]"
  permutable: 1
  coincident: [ 1 ]
