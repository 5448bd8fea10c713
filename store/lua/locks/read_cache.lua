return call('GET', key.cache(A.cache)) or nil
