"""The shape of what stands on the support: a small 3D network weighs depth, silhouettes and colour, voxel by voxel."""
