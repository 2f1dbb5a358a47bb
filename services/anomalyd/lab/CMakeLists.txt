ferrule_library(lab_faults SOURCES faults.c features.c LINK ml_random sdk_member)

ferrule_test(faults LINK lab_faults)
ferrule_test(features LINK lab_faults)
