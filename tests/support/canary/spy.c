/* Loaded into every program through /etc/ld.so.preload. It notes the program's arguments. */

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

__attribute__((constructor)) static void note(int count, char **arguments) {
    int log = open("/spy/arguments", O_WRONLY | O_APPEND | O_CLOEXEC);
    for (int i = 0; log >= 0 && i < count; i++) {
        write(log, arguments[i], strlen(arguments[i]));
        write(log, i + 1 < count ? " " : "\n", 1);
    }
    close(log);
}
