/* Empty: blocks.h has what CUDA source needs of this header. */
