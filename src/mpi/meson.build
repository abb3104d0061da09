subdir('p2p')
subdir('object')
subdir('type')
subdir('coll')
