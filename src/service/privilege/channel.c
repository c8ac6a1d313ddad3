#include "service/privilege/channel.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

int channel_send(int channel, const void *message, size_t size, int fd)
{
	union control control = { 0 };
	struct iovec bytes = { (void *)message, size };
	struct msghdr packet = { .msg_iov = &bytes, .msg_iovlen = 1 };

	if (fd >= 0) {
		control.header.cmsg_len = CMSG_LEN(sizeof(fd));
		control.header.cmsg_level = SOL_SOCKET;
		control.header.cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	return TEMP_FAILURE_RETRY(sendmsg(channel, &packet, MSG_NOSIGNAL)) < 0 ? -errno : 0;
}

int channel_receive(int channel, void *message, size_t size, int *fd)
{
	union control control = { 0 };
	struct iovec bytes = { message, size };
	/* Not CMSG_SPACE: its padding would let a second descriptor in. */
	struct msghdr packet = { .msg_iov = &bytes,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	ssize_t got = TEMP_FAILURE_RETRY(recvmsg(channel, &packet, MSG_CMSG_CLOEXEC));
	int err = 0;

	*fd = -1;
	if (got < 0)
		return errno == ECONNRESET ? -EPIPE : -errno;
	if (control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));

	if (got == 0)
		err = -EPIPE;
	else if ((size_t)got != size || (packet.msg_flags & MSG_TRUNC))
		err = -EBADMSG;
	else if (packet.msg_flags & MSG_CTRUNC)
		err = -EMFILE;
	if (err)
		file_close(fd);
	return err;
}
