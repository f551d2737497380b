"""One weight in, one `Solution` out. Plans are built on the host, kernels are traced."""
