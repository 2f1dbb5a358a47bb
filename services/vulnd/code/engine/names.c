#include "services/vulnd/code/engine/names.h"

#include "services/vulnd/code/token.h"

bool name_has_word(const char *name, const char *words)
{
    char lower[32];
    for (const char *at = name; *at;) {
        code_token word = {.text = lower};
        for (; g_ascii_isalpha(*at); at++) {
            if (word.length && g_ascii_isupper(*at) &&
                (g_ascii_islower(at[-1]) || g_ascii_islower(at[1])))
                break;
            if (word.length < sizeof lower)
                lower[word.length++] = g_ascii_tolower(*at);
        }
        if (code_token_among(&word, words))
            return true;
        at += word.length == 0;
    }
    return false;
}

static bool is_about_credential(const char *name)
{
    return name_has_word(
        name,
        "len length size max min count file filename path dir prompt msg "
        "message label env var name id type fmt format pattern url header "
        "field hash hashed digest encrypted enc cipher ciphertext salt salted "
        "map table codes masked mask public pub chars charset ciphers error err prefix query sql");
}

bool name_is_credential(const char *name)
{
    bool names_one =
        name_has_word(name, "password passwords passwd pwd pass passphrase passcode secret psk "
                            "apikey credential credentials pw pin") ||
        (name_has_word(name, "key token") &&
         name_has_word(name, "api auth access private priv encryption crypto aes master license "
                             "session signing bearer admin jwt oauth hmac shared"));
    return names_one && !is_about_credential(name) && !name_has_word(name, "gpio first second");
}

bool name_is_key(const char *name)
{
    return name_has_word(name, "key") && !is_about_credential(name);
}

bool name_protects_secret(const char *name)
{
    return name_has_word(name, "encrypt crypt hash digest seal mask redact cipher sha bcrypt");
}

bool name_may_synchronise(const char *name)
{
    return name_has_word(
        name, "lock flock lockf fcntl mutex atomic sync sem semaphore semop wait barrier critical "
              "enter acquire take once queue irq");
}

bool name_never_returns(const char *name)
{
    return name_has_word(name, "fatal die panic abort unreachable exit bail throw raise");
}

bool name_is_macro(const char *name)
{
    return (g_ascii_isupper(name[0]) && !strpbrk(name, "abcdefghijklmnopqrstuvwxyz")) ||
           name_has_word(name, "foreach each");
}
