// OpenCL C has no assert. This one calls the function that Intel's compiler provides for SYCL's.
#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#else
void __devicelib_assert_fail(__constant const char *condition, __constant const char *file, int line,
                             __constant const char *function, long global_x, long global_y, long global_z,
                             long local_x, long local_y, long local_z);
#define assert(condition)                                                                                         \
    ((condition) ? (void)0                                                                                        \
                 : __devicelib_assert_fail(#condition, __FILE__, __LINE__, __func__, get_global_id(0),            \
                                           get_global_id(1), get_global_id(2), get_local_id(0), get_local_id(1),  \
                                           get_local_id(2)))
#endif
