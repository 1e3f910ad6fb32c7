/*
 * Preloaded into an unchanged Redis, so that it runs only when the simulation lets it, on the simulation's clock.
 *
 * Whenever Redis would wait, it writes a `struct report` to standard output, and goes on when it has read the time
 * from standard input. It exits when that input ends. Its TCP sockets are Unix sockets in the folder LOCKSTEP_SOCKETS,
 * each named by its port: those deliver at once, and let every run use the same addresses.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* The port that a connection from another server seems to come from. */
#define SERVER_PORT 9
#define MOST_DESCRIPTORS 4096

/* A script that reads the time this often without a wait has computed for that long. */
#define READINGS_PER_SLICE 2000
#define SLICE_MILLIS 20

struct report {
    int32_t wait_millis; /* until its next timer; negative for none */
    int8_t computing;    /* input does not end this wait */
    int8_t told_servers; /* it has sent something to another server */
    int8_t unused[2];
};

static int64_t now_micros;
static struct report report;
static char leads_to_server[MOST_DESCRIPTORS];
static __thread int runs_events;
static int forked;
static int readings;

__attribute__((constructor)) static void start(void) {
    now_micros = atoll(getenv("LOCKSTEP_MICROS"));
    runs_events = 1;
}

static void take_turns(int wait_millis, int computing) {
    int saved = errno;
    report.wait_millis = wait_millis;
    report.computing = (int8_t)computing;
    syscall(SYS_write, STDOUT_FILENO, &report, sizeof report);
    report.told_servers = 0;
    readings = 0;
    long got;
    do {
        got = syscall(SYS_read, STDIN_FILENO, &now_micros, sizeof now_micros);
    } while (got < 0 && errno == EINTR);
    if (got != sizeof now_micros) _exit(0);
    errno = saved;
}

/* Waits */

int epoll_wait(int epoll, struct epoll_event *events, int most, int wait_millis) {
    int ready = epoll_pwait(epoll, events, most, 0, NULL);
    if (ready != 0 || wait_millis == 0) return ready;
    take_turns(wait_millis, 0);
    return epoll_pwait(epoll, events, most, 0, NULL);
}

/* MIGRATE waits so for its target. */
int poll(struct pollfd *descriptors, nfds_t count, int wait_millis) {
    const struct timespec at_once = {0, 0};
    int64_t deadline = now_micros + 1000LL * wait_millis;
    int ready;
    while ((ready = ppoll(descriptors, count, &at_once, NULL)) == 0 && now_micros < deadline) take_turns(1, 0);
    return ready;
}

/* The child, which writes a file, has ended when the parent goes on. */
pid_t fork(void) {
    pid_t child = ((pid_t(*)(void))dlsym(RTLD_NEXT, "fork"))();
    siginfo_t unused;
    if (child > 0) waitid(P_PID, child, &unused, WEXITED | WNOWAIT);
    if (child == 0) runs_events = 0, forked = 1;
    return child;
}

int fsync(int descriptor) { return descriptor < 0 ? -1 : 0; }

int fdatasync(int descriptor) { return fsync(descriptor); }

/* Time */

int gettimeofday(struct timeval *restrict time, void *restrict zone) {
    if (runs_events && ++readings > READINGS_PER_SLICE) take_turns(SLICE_MILLIS, 1);
    if (zone) memset(zone, 0, sizeof(struct timezone));
    *time = (struct timeval){now_micros / 1000000, now_micros % 1000000};
    return 0;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    *time = (struct timespec){now_micros / 1000000, now_micros % 1000000 * 1000};
    return 0;
}

time_t time(time_t *result) {
    if (result) *result = now_micros / 1000000;
    return now_micros / 1000000;
}

/* Chance: Redis seeds itself from the time, its process id and /dev/urandom. */

/* A child names its file after its id, and its parent looks for that under the real one. */
pid_t getpid(void) { return forked ? (pid_t)syscall(SYS_getpid) : 0x3fff0000 + atoi(getenv("LOCKSTEP_PORT")); }

FILE *fopen64(const char *restrict path, const char *restrict mode) {
    static char seed[256];
    if (strcmp(path, "/dev/urandom") != 0) {
        return ((FILE * (*)(const char *, const char *)) dlsym(RTLD_NEXT, "fopen64"))(path, mode);
    }
    snprintf(seed, sizeof seed, "%s %s", getenv("LOCKSTEP_PORT"), getenv("LOCKSTEP_MICROS"));
    return fmemopen(seed, sizeof seed, "r");
}

FILE *fopen(const char *restrict path, const char *restrict mode) { return fopen64(path, mode); }

/* Sockets */

static struct sockaddr_un path_of(const struct sockaddr *address) {
    struct sockaddr_un path = {.sun_family = AF_UNIX};
    int port = ntohs(((const struct sockaddr_in *)address)->sin_port);
    snprintf(path.sun_path, sizeof path.sun_path, "%s/%d", getenv("LOCKSTEP_SOCKETS"), port);
    return path;
}

static int address_of(long call, int descriptor, struct sockaddr *address, socklen_t *length) {
    struct sockaddr_un path = {0};
    socklen_t size = sizeof path;
    if (syscall(call, descriptor, &path, &size) < 0) return -1;
    const char *name = strrchr(path.sun_path, '/');
    int port = name ? atoi(name + 1) : SERVER_PORT;
    struct sockaddr_in found = {AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}, {0}};
    memcpy(address, &found, sizeof found);
    *length = sizeof found;
    return 0;
}

static void use(int descriptor) {
    if (descriptor >= 0 && descriptor < MOST_DESCRIPTORS) report.told_servers |= leads_to_server[descriptor];
}

static void mark(int descriptor, int server) {
    if (descriptor >= 0 && descriptor < MOST_DESCRIPTORS) leads_to_server[descriptor] = (char)server;
}

int socket(int domain, int type, int protocol) {
    (void)domain, (void)protocol;
    return (int)syscall(SYS_socket, AF_UNIX, type, 0);
}

int setsockopt(int descriptor, int level, int name, const void *value, socklen_t length) {
    return level == SOL_SOCKET ? (int)syscall(SYS_setsockopt, descriptor, level, name, value, length) : 0;
}

int bind(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t length) {
    (void)length;
    struct sockaddr_un path = path_of(address.__sockaddr__);
    unlink(path.sun_path);
    return (int)syscall(SYS_bind, descriptor, &path, sizeof path);
}

int connect(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t length) {
    (void)length;
    struct sockaddr_un path = path_of(address.__sockaddr__);
    if (syscall(SYS_connect, descriptor, &path, sizeof path) < 0) {
        if (errno == ENOENT) errno = ECONNREFUSED;
        return -1;
    }
    mark(descriptor, 1);
    use(descriptor);
    return 0;
}

int accept4(int listener, __SOCKADDR_ARG address, socklen_t *restrict length, int flags) {
    int descriptor = (int)syscall(SYS_accept4, listener, NULL, NULL, flags);
    if (descriptor >= 0 && address_of(SYS_getpeername, descriptor, address.__sockaddr__, length) == 0) {
        mark(descriptor, ntohs(address.__sockaddr_in__->sin_port) == SERVER_PORT);
    }
    return descriptor;
}

int accept(int listener, __SOCKADDR_ARG address, socklen_t *restrict length) {
    return accept4(listener, address, length, 0);
}

int getpeername(int descriptor, __SOCKADDR_ARG address, socklen_t *restrict length) {
    return address_of(SYS_getpeername, descriptor, address.__sockaddr__, length);
}

int getsockname(int descriptor, __SOCKADDR_ARG address, socklen_t *restrict length) {
    return address_of(SYS_getsockname, descriptor, address.__sockaddr__, length);
}

ssize_t write(int descriptor, const void *bytes, size_t length) {
    use(descriptor);
    return syscall(SYS_write, descriptor, bytes, length);
}

ssize_t writev(int descriptor, const struct iovec *parts, int count) {
    use(descriptor);
    return syscall(SYS_writev, descriptor, parts, count);
}

int close(int descriptor) {
    use(descriptor);
    mark(descriptor, 0);
    return (int)syscall(SYS_close, descriptor);
}

/* Sentinel writes so. */
ssize_t send(int descriptor, const void *bytes, size_t length, int flags) {
    use(descriptor);
    return sendto(descriptor, bytes, length, flags, (struct sockaddr *)NULL, 0);
}
