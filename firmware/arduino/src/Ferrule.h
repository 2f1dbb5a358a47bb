/* Arduino finds a library by a header at the top of it. */
#include <ferrule/device.h>
