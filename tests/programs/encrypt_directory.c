// Gives the empty directory in its first argument an fscrypt policy, with a key made from its second.
#include <err.h>
#include <fcntl.h>
#include <linux/fscrypt.h>
#include <string.h>
#include <sys/ioctl.h>

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: encrypt_directory DIRECTORY LETTER");
    int directory = open(argv[1], O_RDONLY | O_DIRECTORY);
    static union {
        struct fscrypt_add_key_arg header;
        char room[sizeof(struct fscrypt_add_key_arg) + FSCRYPT_MAX_KEY_SIZE];
    } key = {.header = {.key_spec.type = FSCRYPT_KEY_SPEC_TYPE_IDENTIFIER, .raw_size = FSCRYPT_MAX_KEY_SIZE}};
    memset(key.room + sizeof key.header, argv[2][0], FSCRYPT_MAX_KEY_SIZE);
    if (ioctl(directory, FS_IOC_ADD_ENCRYPTION_KEY, &key) != 0)
        err(1, "cannot add the key");

    struct fscrypt_policy_v2 policy = {
        .version = FSCRYPT_POLICY_V2,
        .contents_encryption_mode = FSCRYPT_MODE_AES_256_XTS,
        .filenames_encryption_mode = FSCRYPT_MODE_AES_256_CTS,
    };
    memcpy(policy.master_key_identifier, key.header.key_spec.u.identifier, FSCRYPT_KEY_IDENTIFIER_SIZE);
    if (ioctl(directory, FS_IOC_SET_ENCRYPTION_POLICY, &policy) != 0)
        err(1, "cannot set the policy");
    return 0;
}
