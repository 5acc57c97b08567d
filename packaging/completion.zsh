#compdef glassgpu
# It asks the command, so it knows what --help knows.

local glassgpu=${~words[1]} line help
local -a specs models
if (( CURRENT == 2 )); then
  specs=(${${(M)${(f)"$($glassgpu --help 2>/dev/null)"}:#  [a-z]*}/(#b)  ([a-z]##) ##/$match[1]:})
  _describe command specs
  return
fi

help=$($glassgpu $words[2] --help 2>/dev/null) || return
models=(${${(M)${(f)"$($glassgpu gpus 2>/dev/null)"}:#[a-z]*}%% *})
for line in ${(f)help}; do
  [[ $line == (#b)'  '(-?', '|)(--[a-z0-9-]##)(=[^ ]##|)' '##(*) ]] || continue
  local option=$match[2] value=${match[3]#=} about=${match[4]//(#m)[\[\]\\]/\\$MATCH} action=_files
  if [[ $option == --gpu ]]; then
    action="{compadd -- $models || _files}"
  elif [[ $value == [a-z0-9]##(\|[a-z0-9]##)## ]]; then
    action="(${value//\|/ })"
  fi
  specs+=("*$option${value:+=}[$about]${value:+:${value//:/ }:$action}")
done
shift words
(( CURRENT-- ))
if [[ $help == *' PROGRAM ['* ]]; then
  _arguments -A '-*' -S $specs '1:program:{_command_names -e; _files}' '*::argument:_files'
elif [[ $words[1] == gpus ]]; then
  _arguments $specs "1:model:($models)"
else
  _arguments $specs '*:file:_files'
fi
