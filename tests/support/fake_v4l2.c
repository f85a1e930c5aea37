/* A USB camera for LD_PRELOAD. The path in FAKE_V4L2 becomes a V4L2 device, whose buffers are really mapped.
 *
 * The files PATH.YUYV and PATH.MJPG hold the picture. PATH.bad has a letter for each frame of each stream:
 * 'e' sets V4L2_BUF_FLAG_ERROR, 's' cuts it short, 'u' unplugs the camera, and any other leaves it good.
 * The mode of each stream is appended to PATH.log.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { BUFFERS = 16, BUFFER_BYTES = 1 << 20, WIDTH = 640, HEIGHT = 360 };

/* As on USB 2, the uncompressed format is slow. */
static const struct { unsigned format, fps; } MODES[] = {
    {V4L2_PIX_FMT_YUYV, 10}, {V4L2_PIX_FMT_YUYV, 5}, {V4L2_PIX_FMT_MJPEG, 30}, {V4L2_PIX_FMT_MJPEG, 10},
};
enum { MODE_COUNT = sizeof MODES / sizeof *MODES };

static struct stat device;
static unsigned format = V4L2_PIX_FMT_YUYV, fps = 10, sequence, queued;
static char picture[BUFFER_BYTES], faults[256];
static size_t picture_bytes;

static FILE *beside(const char *suffix, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s.%.4s", getenv("FAKE_V4L2"), suffix);
    return fopen(path, mode);
}

static size_t load(const char *suffix, char *to, size_t most) {
    FILE *file = beside(suffix, "rb");
    if (!file) return 0;
    size_t bytes = fread(to, 1, most, file);
    fclose(file);
    return bytes;
}

static int refuse(int reason) {
    errno = reason;
    return -1;
}

static int open_as(const char *name, const char *path, int flags, int mode) {
    const char *fake = getenv("FAKE_V4L2");
    if (!fake || strcmp(path, fake)) return ((int (*)(const char *, int, ...))dlsym(RTLD_NEXT, name))(path, flags, mode);
    int fd = memfd_create("camera", MFD_CLOEXEC);
    return ftruncate(fd, BUFFERS * BUFFER_BYTES) || fstat(fd, &device) ? -1 : fd;
}

#define OPEN(name)                                 \
    int name(const char *path, int flags, ...) {   \
        va_list more;                              \
        va_start(more, flags);                     \
        int mode = va_arg(more, int);              \
        va_end(more);                              \
        return open_as(#name, path, flags, mode);  \
    }
OPEN(open)
OPEN(open64)

static unsigned nth_rate(unsigned of, unsigned index) {
    for (unsigned mode = 0; mode < MODE_COUNT; mode++)
        if (MODES[mode].format == of && !index--) return MODES[mode].fps;
    return 0;
}

static void set_rate(struct v4l2_fract *period) {
    double wanted = (double)period->denominator / period->numerator;
    fps = nth_rate(format, wanted < (nth_rate(format, 0) + nth_rate(format, 1)) / 2.0);
}

static int describe(struct v4l2_pix_format *pix) {
    *pix = (struct v4l2_pix_format){.width = WIDTH, .height = HEIGHT, .pixelformat = format, .field = V4L2_FIELD_NONE,
                                    .bytesperline = 2 * WIDTH, .sizeimage = 2 * WIDTH * HEIGHT};
    return 0;
}

static int start(void) {
    picture_bytes = load((char *)&format, picture, sizeof picture);
    memset(faults, 0, sizeof faults);
    load("bad", faults, sizeof faults - 1);
    sequence = 0;
    FILE *log = beside("log", "a");
    fprintf(log, "%.4s %u\n", (char *)&format, fps);
    return fclose(log);
}

static int next_frame(int fd, struct v4l2_buffer *buffer) {
    char fault = sequence < sizeof faults ? faults[sequence] : 0;
    if (fault == 'u') return refuse(ENODEV);
    if (!queued) return refuse(EINVAL);
    usleep(1000000 / fps);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    buffer->index = __builtin_ctz(queued);
    __sync_fetch_and_and(&queued, ~(1u << buffer->index));
    buffer->timestamp = (struct timeval){now.tv_sec, now.tv_nsec / 1000};
    buffer->flags = V4L2_BUF_FLAG_TIMESTAMP_MONOTONIC | (fault == 'e' ? V4L2_BUF_FLAG_ERROR : 0);
    buffer->bytesused = fault == 's' ? picture_bytes * 3 / 4 : picture_bytes;
    buffer->sequence = sequence++;
    return pwrite(fd, picture, picture_bytes, (off_t)buffer->index * BUFFER_BYTES) < 0 ? -1 : 0;
}

static int list(unsigned request, void *argument) {
    struct v4l2_frmsizeenum *size = argument;
    struct v4l2_frmivalenum *interval = argument;
    if (request == VIDIOC_ENUM_FRAMESIZES && !size->index && nth_rate(size->pixel_format, 0)) {
        size->type = V4L2_FRMSIZE_TYPE_DISCRETE;
        size->discrete = (struct v4l2_frmsize_discrete){WIDTH, HEIGHT};
        return 0;
    }
    if (request == VIDIOC_ENUM_FRAMEINTERVALS && interval->width == WIDTH && interval->height == HEIGHT) {
        interval->type = V4L2_FRMIVAL_TYPE_DISCRETE;
        interval->discrete = (struct v4l2_fract){1, nth_rate(interval->pixel_format, interval->index)};
        if (interval->discrete.denominator) return 0;
    }
    return refuse(EINVAL);
}

static int answer(int fd, unsigned request, void *argument) {
    struct v4l2_pix_format *pix = &((struct v4l2_format *)argument)->fmt.pix;
    struct v4l2_captureparm *capture = &((struct v4l2_streamparm *)argument)->parm.capture;
    struct v4l2_buffer *buffer = argument;
    switch (request) {
    case VIDIOC_QUERYCAP:
        *(struct v4l2_capability *)argument =
            (struct v4l2_capability){.capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING};
        return 0;
    case VIDIOC_G_INPUT:
        *(int *)argument = 0;
        return 0;
    case VIDIOC_ENUMINPUT:
        ((struct v4l2_input *)argument)->std = 0;
        ((struct v4l2_input *)argument)->name[0] = 0;
        return 0;
    case VIDIOC_S_FMT:
        if (nth_rate(pix->pixelformat, 0)) format = pix->pixelformat;
        fps = nth_rate(format, 0);
        return describe(pix);
    case VIDIOC_G_FMT:
        return describe(pix);
    case VIDIOC_S_PARM:
        set_rate(&capture->timeperframe);
        /* fall through */
    case VIDIOC_G_PARM:
        capture->capability = V4L2_CAP_TIMEPERFRAME;
        capture->timeperframe = (struct v4l2_fract){1, fps};
        return 0;
    case VIDIOC_S_CTRL: {
        FILE *log = beside("log", "a");
        fprintf(log, "%x=%d\n", ((struct v4l2_control *)argument)->id, ((struct v4l2_control *)argument)->value);
        return fclose(log);
    }
    case VIDIOC_REQBUFS:
        ((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
        queued = 0;
        return 0;
    case VIDIOC_QUERYBUF:
        buffer->length = BUFFER_BYTES;
        buffer->m.offset = buffer->index * BUFFER_BYTES;
        return 0;
    case VIDIOC_QBUF:
        __sync_fetch_and_or(&queued, 1u << buffer->index);
        return 0;
    case VIDIOC_DQBUF:
        return next_frame(fd, buffer);
    case VIDIOC_STREAMON:
        return start();
    case VIDIOC_S_INPUT:
    case VIDIOC_STREAMOFF:
        return 0;
    case VIDIOC_ENUM_FRAMESIZES:
    case VIDIOC_ENUM_FRAMEINTERVALS:
        return list(request, argument);
    default:
        return refuse(ENOTTY);
    }
}

int ioctl(int fd, unsigned long request, ...) {
    va_list more;
    va_start(more, request);
    void *argument = va_arg(more, void *);
    va_end(more);
    struct stat file;
    if (device.st_ino && !fstat(fd, &file) && file.st_ino == device.st_ino && file.st_dev == device.st_dev)
        return answer(fd, request, argument);
    return ((int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);
}
