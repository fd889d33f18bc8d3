# An autoscaling Ray cluster on AWS. See docs/cluster.md. Build the wheel first: make wheel
cluster_name: dialect-audit
max_workers: 16
idle_timeout_minutes: 5
auth_mode: token

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-cpu
  container_name: ray

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # the driver runs here, and no scanning
    node_config:
      InstanceType: m7i.xlarge
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 200}
  scanner:
    min_workers: 0
    max_workers: 16
    resources: {}
    node_config:
      InstanceType: c7i.4xlarge
      InstanceMarketOptions: {MarketType: spot} # a lost node's units are run again
  gpu: # starts only when a job asks for a model server
    min_workers: 0
    max_workers: 2
    resources: {}
    node_config:
      InstanceType: g6e.2xlarge
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 400}
    docker:
      worker_image: rayproject/ray:2.61.0-py311-gpu

file_mounts:
  /tmp/dialect-audit-wheel: ./dist
cluster_synced_files: []

setup_commands:
  - pip install "$(ls /tmp/dialect-audit-wheel/*.whl | tail -n 1)[s3]" # for model servers: [s3,gpu-server]

head_start_ray_commands:
  - ray stop
  - ray start --head --port=6379 --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
