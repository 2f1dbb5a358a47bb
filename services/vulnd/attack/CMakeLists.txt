ferrule_library(attack_classes SOURCES classes.c)
