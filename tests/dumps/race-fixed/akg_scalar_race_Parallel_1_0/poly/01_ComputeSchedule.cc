domain: "{ S_0[] }"
