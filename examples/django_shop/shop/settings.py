import os

SECRET_KEY = "only for this example"
ALLOWED_HOSTS = ["127.0.0.1", "localhost"]
ROOT_URLCONF = "orders.views"
INSTALLED_APPS = ["orders", "workyard.django"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
# PGHOST, PGUSER and PGPASSWORD say where the server is.
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}

CELERY_BROKER_URL = CELERY_RESULT_BACKEND = os.environ["SHOP_CELERY_URL"]

WORKYARD = {"REDIS_URL": os.environ["SHOP_WORKYARD_URL"], "CELERY": "shop.celery.app", "BUILTINS": []}
