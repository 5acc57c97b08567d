glassgpu_script_test(tiny/machine machine_test.py)
glassgpu_script_test(tiny/command command_test.py)
glassgpu_unit_test(tiny_switches SOURCES switches_test.c USES tiny)
