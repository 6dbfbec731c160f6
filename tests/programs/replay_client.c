// Prints what the server on a loopback port sends.
#include <arpa/inet.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    struct sockaddr_in address = {AF_INET, htons(atoi(argv[1])), {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    struct pollfd server = {socket(AF_INET, SOCK_STREAM, 0), POLLIN};
    if (connect(server.fd, (struct sockaddr *)&address, length) != 0) return 1;
    getsockname(server.fd, (struct sockaddr *)&address, &length);
    printf("from port %d\n", ntohs(address.sin_port));
    char head[4], tail[60];
    struct iovec parts[] = {{head, sizeof head}, {tail, sizeof tail}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = 2};
    if (poll(&server, 1, -1) != 1 || !(server.revents & POLLIN)) return 2;
    int count = recvmsg(server.fd, &message, MSG_WAITALL);
    printf("%.4s%.*s\n", head, count - 4, tail);
}
