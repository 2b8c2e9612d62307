# berth secret set db_password, then: berth run -f examples/container.yaml
type: task
name: dump
image: postgres:17
env:
  - PGHOST=db.example.org
  - PGPASSWORD=${{ secrets.db_password }}
commands:
  - pg_dump --username=postgres --file=/backups/survey.sql survey
volumes:
  - /srv/backups:/backups
resources:
  memory: 1GB
  shm_size: 256MB
