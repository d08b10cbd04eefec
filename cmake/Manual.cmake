# Writes walpost.1.gz. The commands, flags and exit codes are the program's own help.
execute_process(COMMAND ${program} --help OUTPUT_VARIABLE help OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
# To roff, a backslash escapes, "-" is a hyphen, and a line that starts with "." is a request.
string(REPLACE "\\" "\\e" help "${help}")
string(REPLACE "-" "\\-" help "${help}")
string(REPLACE "\n" "\n\\&" help "${help}")
string(TIMESTAMP date "%Y-%m-%d" UTC)
configure_file(${template} walpost.1 @ONLY)
execute_process(COMMAND gzip -9 --no-name --force walpost.1 COMMAND_ERROR_IS_FATAL ANY)
