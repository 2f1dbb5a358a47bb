#include "services/vulnd/assess/job.h"
#include "services/vulnd/code/scan/job.h"

int main(int argc, char **argv)
{
    static const job_service service = {
        "vulnd", "Finds flaws in source code, and assesses devices.", {&code_job, &assess_job}};
    return job_service_main(&service, argc, argv);
}
