"""The Jobs that run before and after an install of xprofiler, to say early and plainly what is wrong."""
