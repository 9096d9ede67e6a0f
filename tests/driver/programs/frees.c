/* Frees an allocation three times. It declares what it needs, so that OpenCL's headers need not be installed. */

#include <stddef.h>

int clGetPlatformIDs(unsigned room, void **platforms, unsigned *count);
int clGetDeviceIDs(void *platform, unsigned long type, unsigned room, void **devices, unsigned *count);
void *clCreateContext(void *properties, unsigned count, void **devices, void *notify, void *argument, int *error);
void *clSVMAlloc(void *context, unsigned long flags, size_t nbytes, unsigned alignment);
void clSVMFree(void *context, void *pointer);

enum { GPU = 4 };

int main(void) {
    void *platform, *device;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, GPU, 1, &device, NULL);
    void *context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    void *data = clSVMAlloc(context, 0, 100, 0); /* made */
    clSVMFree(context, data); /* freed */
    for (int i = 0; i < 2; i++) clSVMFree(context, data); /* again */
    return 0;
}
