// probe: about: An OpenCL kernel that calls the device library compiles and links.

kernel void k(global float *o) { size_t i = get_global_id(0); o[i] = sin(o[i]); }
