"""The measurements and reports of `gpulife bench`."""
