# A host's first process: boot.sh SSHD CONFIG. It ends, and every other with it, when its input does.
"$1" -D -e -f "$2" </dev/null &
for account in root ops; do
  home=$(getent passwd "$account" | cut -d: -f6)
  cat "/run/boot/$account.unit" "/run/boot/$account.crontab" 2>/dev/null | sed 's/^@reboot //' | grep '^[/s]' |
    while read -r command; do
      env -i PATH="$PATH" HOME="$home" setpriv --reuid "$account" --regid "$(id -g "$account")" --clear-groups \
        sh -c "$command" </dev/null &
    done
done
cat >/dev/null
