/* The part of the driver that is loaded into the program. It knows nothing of OpenCL.

   Each entry point sends its number and its arguments to xesim's process, and then carries out that process's
   orders until it is told what to return. channel.py is the other end. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

typedef uintptr_t word;

enum { ARGUMENTS = 14, HANDLES = 1 << 22, FRAMES = 32 };
enum { NEW_PROCESS = 1000, NEW_THREAD, CALLED_BACK, SERVE_CALLBACKS }; /* requests besides the entry points */
enum { RETURN, READ, WRITE, CALL, MAP, UNMAP, PRINT, START_THREAD, WALK_STACK };

struct request { word entry, arguments[ARGUMENTS]; };
struct order { word kind, a, b, c, d; };

/* An OpenCL object is the address of one of these, which xesim points at the table of entry points. */
static void *handles[HANDLES];

static pthread_mutex_t greeting = PTHREAD_MUTEX_INITIALIZER;
static pthread_key_t own_socket; /* one for each thread, plus 1 so that 0 means none */
static int lifeline = -1;        /* xesim knows that the process has ended when this closes */
static word process_number, is_forked;

static word forward(struct request request);

static _Noreturn void fail(const char *what) {
    if (errno == EFAULT) {
        fprintf(stderr, "xesim: an OpenCL call was given a pointer to memory that the program does not have\n");
        raise(SIGSEGV);
    } else if (errno != EPIPE && errno != ECONNRESET) { /* else xesim has ended, and has said why */
        fprintf(stderr, "xesim: the driver cannot %s: %s\n", what, strerror(errno));
    }
    _exit(EXIT_FAILURE);
}

static void put(int channel, const void *data, word size) {
    for (word done = 0; done < size;) {
        ssize_t count = send(channel, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR) fail("write to xesim");
        if (count > 0) done += count;
    }
}

static void get(int channel, void *data, word size) {
    for (word done = 0; done < size;) {
        ssize_t count = recv(channel, (char *)data + done, size - done, 0);
        if (count == 0) errno = EPIPE;
        if (count <= 0 && errno != EINTR) fail("read from xesim");
        if (count > 0) done += count;
    }
}

/* Maps the file that comes next over the socket, and says whether the address was free. */
static word map_file(int channel, void *address, word size) {
    union { struct cmsghdr header; char room[CMSG_SPACE(sizeof(int))]; } control;
    char byte;
    struct iovec part = {&byte, 1};
    struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control};
    message.msg_controllen = sizeof control;
    while (recvmsg(channel, &message, MSG_CMSG_CLOEXEC) < 0)
        if (errno != EINTR) fail("read from xesim");
    if (!CMSG_FIRSTHDR(&message)) return 0;
    int file;
    memcpy(&file, CMSG_DATA(&control.header), sizeof file);
    void *mapped = mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (mapped != address && mapped != MAP_FAILED) munmap(mapped, size);
    return mapped == address;
}

static void print(int channel, word size) {
    char text[4096];
    for (word count; size; size -= count) {
        get(channel, text, count = size < sizeof text ? size : sizeof text);
        fwrite(text, 1, count, stdout);
    }
    fflush(stdout);
}

static void *serve_callbacks(void *unused) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); /* the program's signals are for its own threads */
    forward((struct request){SERVE_CALLBACKS, {0}});
    return unused;
}

static word obey(int channel) {
    for (struct order order;;) {
        get(channel, &order, sizeof order);
        switch (order.kind) {
        case RETURN: return order.a;
        case READ: put(channel, (void *)order.a, order.b); break;
        case WRITE: get(channel, (void *)order.a, order.b); break;
        case UNMAP: munmap((void *)order.a, order.b); break;
        case PRINT: print(channel, order.a); break;
        case CALL:
            ((void (*)(word, word, word))order.a)(order.b, order.c, order.d);
            put(channel, &(struct request){CALLED_BACK, {0}}, sizeof(struct request));
            break;
        case MAP:
            put(channel, &(word){map_file(channel, (void *)order.a, order.b)}, sizeof(word));
            break;
        case START_THREAD: {
            pthread_t thread;
            if ((errno = pthread_create(&thread, NULL, serve_callbacks, NULL))) fail("start a thread");
            pthread_detach(thread);
            break;
        }
        case WALK_STACK: {
            void *frames[FRAMES] = {0};
            backtrace(frames, FRAMES);
            put(channel, frames, sizeof frames);
            break;
        }
        }
    }
}

/* The socket is beside this library. It is named through its folder, whose path may be too long for an address. */
static int open_channel(struct request first) {
    Dl_info library;
    dladdr(handles, &library);
    char *path = strndup(library.dli_fname, strrchr(library.dli_fname, '/') - library.dli_fname);
    int folder = open(path, O_PATH | O_CLOEXEC), channel = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    free(path);
    if (folder < 0 || channel < 0) fail("reach xesim");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/socket", folder);
    while (connect(channel, (struct sockaddr *)&address, sizeof address) < 0)
        if (errno != EINTR) fail("reach xesim");
    close(folder);
    put(channel, &first, sizeof first);
    return channel;
}

/* No entry point takes a float or more than 14 arguments, so one signature serves all. xesim ignores the excess. */
#define ENTRY(number)                                                                                            \
    static word entry_##number(word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, \
                               word k, word l, word m, word n) {                                                 \
        return forward((struct request){number, {a, b, c, d, e, f, g, h, i, j, k, l, m, n}});                    \
    }
#define ADDRESS(number) entry_##number,
#define SIXTEEN(each, high)                                                                                      \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6)            \
    each(high##7) each(high##8) each(high##9) each(high##a) each(high##b) each(high##c) each(high##d)            \
    each(high##e) each(high##f)
#define ALL(each)                                                                                                \
    SIXTEEN(each, 0x0) SIXTEEN(each, 0x1) SIXTEEN(each, 0x2) SIXTEEN(each, 0x3) SIXTEEN(each, 0x4)               \
    SIXTEEN(each, 0x5) SIXTEEN(each, 0x6) SIXTEEN(each, 0x7) SIXTEEN(each, 0x8) SIXTEEN(each, 0x9)               \
    SIXTEEN(each, 0xa) SIXTEEN(each, 0xb)

ALL(ENTRY)
static void *const entry_points[] = {ALL(ADDRESS)};

static word forward(struct request request) {
    int saved_errno = errno, channel = (int)(word)pthread_getspecific(own_socket) - 1;
    if (channel < 0) {
        pthread_mutex_lock(&greeting);
        if (lifeline < 0) {
            struct request hello = {NEW_PROCESS, {(word)entry_points, (word)handles, HANDLES, is_forked}};
            process_number = obey(lifeline = open_channel(hello));
        }
        pthread_mutex_unlock(&greeting);
        channel = open_channel((struct request){NEW_THREAD, {process_number}});
        pthread_setspecific(own_socket, (void *)(word)(channel + 1));
    }
    put(channel, &request, sizeof request);
    word result = obey(channel);
    errno = saved_errno;
    return result;
}

static void close_socket(void *socket_plus_one) { close((int)(word)socket_plus_one - 1); }

static void become_new_process(void) {
    close_socket(pthread_getspecific(own_socket));
    pthread_setspecific(own_socket, NULL);
    pthread_mutex_init(&greeting, NULL);
    is_forked |= lifeline >= 0;
    close(lifeline);
    lifeline = -1;
}

__attribute__((constructor)) static void start(void) {
    pthread_key_create(&own_socket, close_socket);
    pthread_atfork(NULL, NULL, become_new_process);
}

/* What OpenCL's loader looks up by name, with their places in its table. */
word clIcdGetPlatformIDsKHR(word a, word b, word c) { return forward((struct request){0, {a, b, c}}); }
word clGetPlatformInfo(word a, word b, word c, word d, word e) { return forward((struct request){1, {a, b, c, d, e}}); }
word clGetExtensionFunctionAddress(word name) { return forward((struct request){65, {name}}); }
