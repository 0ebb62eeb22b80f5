/* Built kernels are kept in the user's own cache. */

/* Returns 0 if there is no such folder. */
static int cache_path(char *path, size_t room, const char *const *keys, int count) {
    unsigned long hashes[2] = {14695981039346656037UL, 0};
    for (int at = 0; at < count; at++)
        for (const char *byte = keys[at]; *byte; byte++) {
            hashes[0] = (hashes[0] ^ (unsigned char)*byte) * 1099511628211UL;
            hashes[1] = hashes[1] * 6364136223846793005UL + (hashes[0] >> 32);
        }
    const char *given = setting("XDG_CACHE_HOME", NULL), *home = setting("HOME", NULL);
    struct stat folder;
    if ((!given && !home) || snprintf(path, room, "%s%s", given ? given : home, given ? "" : "/.cache") > (int)room - 80)
        return 0;
    mkdir(path, 0700);
    mkdir(strcat(path, "/bfca"), 0700);
    if (stat(path, &folder) != 0 || folder.st_uid != geteuid() || folder.st_mode & 022)
        return 0;
    sprintf(path + strlen(path), "/%016lx%016lx", hashes[0], hashes[1]);
    return 1;
}

static unsigned long checksum(const char *bytes, size_t size) {
    unsigned long sum = size;
    while (size--)
        sum = sum * 1099511628211UL + (unsigned char)*bytes++;
    return sum;
}

/* An entry starts with its checksum, since a driver may crash on a damaged one. */
static char *cache_read(const char *path, size_t *size) {
    FILE *file = fopen(path, "rbe");
    struct stat facts;
    unsigned long sum;
    char *bytes = NULL;
    if (file && fstat(fileno(file), &facts) == 0 && fread(&sum, sizeof sum, 1, file) == 1) {
        bytes = allocate(*size = facts.st_size - sizeof sum, 1);
        if (fread(bytes, 1, *size, file) != *size || checksum(bytes, *size) != sum)
            free(bytes), bytes = NULL;
    }
    if (file)
        fclose(file);
    return bytes;
}

static void cache_write(const char *path, const char *bytes, size_t size) {
    char partial[PATH_MAX + 8];
    unsigned long sum = checksum(bytes, size);
    sprintf(partial, "%s.XXXXXX", path);
    int file = mkostemp(partial, O_CLOEXEC);
    if (file < 0)
        return;
    int is_whole = write(file, &sum, sizeof sum) == sizeof sum && write(file, bytes, size) == (ssize_t)size;
    if (close(file) != 0 || !is_whole || rename(partial, path) != 0)
        unlink(partial);
}

/* Waits until no other process is building this entry, as ranks that start together would. PoCL can crash on its own
 * cache then. Returns what to close afterwards, or -1. */
static inline int cache_lock(const char *path) {
    char name[PATH_MAX];
    struct flock byte = {.l_type = F_WRLCK, .l_start = checksum(path, strlen(path)) % INT_MAX, .l_len = 1};
    sprintf(name, "%.*s/lock", (int)(strrchr(path, '/') - path), path);
    int file = open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file >= 0)
        fcntl(file, F_SETLKW, &byte);
    return file;
}
