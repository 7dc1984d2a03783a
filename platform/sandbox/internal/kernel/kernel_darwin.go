package kernel

const receiveFlags = 0
