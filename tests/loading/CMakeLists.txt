glassgpu_script_test(loading/command command_test.py)
