#!/bin/sh
# Publish the images and the Flex Template, and have Cloud Scheduler launch it every night.
# Put your own names here and in nightly.json, then run this from the project's root.
set -eu

project=my-project
region=us-central1
images=$region-docker.pkg.dev/$project/images

docker build -f deploy/Dockerfile --target worker -t "$images/negscope:0.2.0" .
docker build -f deploy/Dockerfile --target launcher -t "$images/negscope-launcher:0.2.0" .
docker push "$images/negscope:0.2.0"
docker push "$images/negscope-launcher:0.2.0"

gcloud dataflow flex-template build gs://my-bucket/templates/negscope.json \
    --project "$project" \
    --image "$images/negscope-launcher:0.2.0" \
    --sdk-language PYTHON \
    --metadata-file deploy/dataflow/metadata.json

gcloud scheduler jobs create http negscope-nightly \
    --project "$project" \
    --location "$region" \
    --schedule "30 2 * * *" \
    --time-zone Etc/UTC \
    --http-method POST \
    --uri "https://dataflow.googleapis.com/v1b3/projects/$project/locations/$region/flexTemplates:launch" \
    --headers Content-Type=application/json \
    --message-body-from-file deploy/dataflow/nightly.json \
    --oauth-service-account-email "negscope-scheduler@$project.iam.gserviceaccount.com"
