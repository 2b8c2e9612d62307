# Put in your own hosts and key, then: berth apply -f examples/ssh-fleet.yaml
type: fleet
name: lab
blocks: shared
ssh_config:
  user: ops
  identity_file: ~/.ssh/id_ed25519
  sudo: true # The agents run as root, and so keep people apart.
  hosts:
    - cpu-1.example.org
    - cpu-2.example.org
    - hostname: 192.0.2.17
      port: 2222
      proxy_jump: gate.example.org
      blocks: auto
